cores: all
rerun-incomplete: true
# One failed fit should not cost the others.
keep-going: true
scheduler: greedy
# The study has its own manifest, and a lock that a kill frees.
rerun-triggers: mtime
nolock: true
