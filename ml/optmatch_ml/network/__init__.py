"""OptMatch-Net: section 4.4 of the OptMatch paper."""
