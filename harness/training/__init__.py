"""Fine-tuning on a task, which `job.train` leads through; new training pairs; and static word vectors."""
