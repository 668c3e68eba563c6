"""What the harness ships or downloads: manifests, compounds, ratings, WordNet and corpora."""
