apiVersion: jeju/v1alpha1
kind: AgentTeam

metadata:
  name: docs-audit
  description: Finds statements in the docs that the code contradicts

lead:
  agent: docs-audit-lead.md

workers:
  checker:
    agent: scout
    description: Compares one page's commands, flags, defaults and limits with the code
    maxTasks: 10
  verifier:
    agent: reviewer
    description: Tries to refute the checkers' findings, and reports those that stand
    maxTasks: 2

runtime: {maxRounds: 4, maxTasks: 12, maxParallel: 4}

verification:
  requireVerifier: true
