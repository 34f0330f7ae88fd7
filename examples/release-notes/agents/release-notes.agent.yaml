apiVersion: jeju/v1alpha1
kind: Agent

metadata:
  name: release-notes
  description: Writes release notes for users from a range of commits

models:
  providers:
    primary: {type: openaiCompatible, preset: openai, model: gpt-5.5}

instructions:
  system: ../prompts/release-notes.md

runtime:
  limits: {maxSteps: 40, maxToolCalls: 100, maxDurationSec: 900}

workspace:
  path: ../workspace

tools:
  - name: commits
    uses: command
    description: Lists a range's commits with their messages, 100 at a time, newest first
    capabilities: [workspaceRead]
    command:
      run: git
      args: [log, --no-merges, --max-count=100, "--skip={{skip}}", "--format=%h %s%n%b", "{{range}}", "--"]
    input:
      schema:
        type: object
        required: [range]
        properties:
          range: {type: string, description: "Such as v1.2.0..HEAD"}
          skip: {type: integer, minimum: 0, default: 0}
  - name: show_commit
    uses: command
    description: Shows one commit's files and patch
    capabilities: [workspaceRead]
    command:
      run: git
      args: [show, --stat, --patch, "{{commit}}", "--"]
    input:
      schema:
        type: object
        required: [commit]
        properties:
          commit: {type: string, pattern: "^[0-9a-f]{4,64}$"}

permissions:
  access: readOnly
  approval: never

evaluate:
  enabled: true
  evaluators:
    - name: basic
      uses: rules
      rules: [runCompleted, finalAnswerExists, noPermissionDenied]
