cores: all
rerun-incomplete: true
# One failed fit should not cost the others.
keep-going: true
scheduler: greedy
