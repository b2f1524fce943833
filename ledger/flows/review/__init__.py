"""Drive a review: git, worktrees, and what is handed on."""
