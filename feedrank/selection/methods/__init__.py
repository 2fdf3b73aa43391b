"""The diversity methods. To add one, write its module here and list it in `feedrank.selection.names`.

A method's module has:

- `READS`: which of "vectors" and "topics" it needs, and "every vector" if not only the batches' and picks'.
- `RESCORES`: whether `pick` changes `gains`. It need not if gains only fall, as stale ones are upper bounds.
- `start(pool) -> state`: allocate.
- `reset(state, pool, gains)`: set the gains for no picks. A window undoes picks by a reset and a replay.
- `pick(state, pool, gains, index)`: count a pick, leaving `gains` an upper bound for every candidate.
- `refresh(state, pool, gains, batch, floor)`: make `gains.spread` exact for a batch of candidates, in which
  one may come twice. An upper bound will do for a candidate whose gain it puts under `floor`.
- optionally `work(candidates, dimensions, size)`: its worst case in multiplications, if above their product.
"""
