strategies:
  refactor:
    description: Pin today's behaviour with tests, restructure under them, and have the result reviewed
    intent: >-
      Work in order. The pinner's tests must pass on the code as it is before the refactorer starts. If one of them fails
      afterwards, behaviour has changed: send that back to the refactorer, and leave the test alone.
    recommended_team:
      pinner:
        position: worker
        role: worker
        objective: Add tests through the public interface for what the code does today, oddities included. Change no other file
      refactorer:
        position: worker
        role: worker
        objective: Restructure the code, and change no test's expectations
      reviewer:
        position: reviewer
        role: reviewer
        agent: other
        objective: Look for changes in behaviour that the tests would miss, such as errors, ordering and limits
    guardrails:
      - Report a bug that you find; do not fix it here
    success_criteria:
      - The same tests pass before and after
      - The public interface is unchanged, unless the objective says otherwise
    checks: [make test]
    autonomy: {require_reviewer: true, allow_additional_workers: false}
