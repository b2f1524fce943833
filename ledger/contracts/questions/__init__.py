"""What a unit is asked, what it must answer, and what is counted."""
