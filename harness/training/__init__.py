"""Fine-tuning of a seq2seq model on a task. `job.train` leads through the steps."""
