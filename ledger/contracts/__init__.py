"""What users and agents may write: its types and its rules. Pure."""
