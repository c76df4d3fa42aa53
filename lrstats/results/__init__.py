"""What every result shares: notes, the table model and printing."""
