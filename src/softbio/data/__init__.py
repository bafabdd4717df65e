"""Any supported layout becomes one table of samples; duplicates; splits. No torch here."""
