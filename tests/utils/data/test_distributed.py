from hypothesis import given, strategies as st

import tinygrad_lite as tl


@given(
    length=st.integers(1, 12),
    replicas=st.integers(1, 5),
    flags=st.fixed_dictionaries({"shuffle": st.booleans(), "drop_last": st.booleans()}),
    epoch=st.integers(0, 3),
)
def test_each_share_is_pytorchs(torch, length, replicas, flags, epoch):
    for rank in range(replicas):
        ours, theirs = (
            library.utils.data.DistributedSampler(range(length), replicas, rank, seed=7, **flags)
            for library in (tl, torch)
        )
        ours.set_epoch(epoch)
        theirs.set_epoch(epoch)
        assert (list(ours), len(ours)) == (list(theirs), len(theirs))
