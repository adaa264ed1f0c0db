"""The session, which joins a job, a journal and an executor."""
