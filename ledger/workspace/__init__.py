"""The user's repository and files while agents work: git, worktrees, isolated copies and GitHub."""
