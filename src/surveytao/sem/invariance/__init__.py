"""Whether items measure the same thing in every group."""
