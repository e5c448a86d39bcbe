"""What holds a converge together: its hold on the host, its proofs and the journal for the way back."""
