"""Models, and the way to their answers. asking.py says where an answer is bought."""
