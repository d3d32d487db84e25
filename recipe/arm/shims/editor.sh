#!/bin/sh
# The default editor. Without a terminal, a real one would wait for the command's timeout.
[ -t 0 ] && [ -t 1 ] && exec vi "$@"
echo "There is no terminal for an editor. Pass the text by a flag, or name a script as editor." >&2
exit 1
