# What only the edge has.
t backup peppermill backup
mv out copy
mv state state.kept
t restore peppermill restore < copy
rm -r state copy
mv state.kept state
t export peppermill export
