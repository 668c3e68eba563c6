"""Human and model judgement: studies, three ways to collect votes, and their statistics."""
