# Runs Python for a stage, with the user's PYTHONPATH, whatever shell DVC uses.
# src comes first, so that a queued experiment runs its own copy of the code. inputs holds the user's modules.
export PYTHONPATH="src${PYTHONPATH:+:$PYTHONPATH}:inputs"
exec python "$@"
