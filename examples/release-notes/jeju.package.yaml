apiVersion: jeju/v1alpha1
kind: AgentPackage
metadata:
  id: examples/release-notes
  version: 0.1.0
  description: Writes release notes for users from a range of commits
  license: MIT
agent:
  manifest: agents/release-notes.agent.yaml
