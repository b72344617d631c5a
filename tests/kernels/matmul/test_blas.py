from tests.support import run_python


def test_bits_do_not_depend_on_the_threads_of_blas():
    code = """
        import hashlib, numpy as np, tinygrad_lite as tl
        random = np.random.default_rng(0)
        def r(*shape):
            return tl.from_numpy(random.standard_normal(shape))
        x, a = r(1000, 16), r(300, 300)
        results = [
            *(r(50_000) @ r(50_000) for _ in range(8)), r(1, 1, 16_000) @ r(1, 16_000, 1),
            r(1, 20_000) @ r(20_000, 10), r(10, 20_000) @ r(20_000), x.T @ x, r(64, 64) @ r(64, 64),
            tl.linalg.solve(a, r(300, 300)), a.inverse(), (a / 10).det(), a.slogdet().logabsdet,
            tl.linalg.cholesky(a @ a.T), a.norm("nuc"),
            tl.nn.init.orthogonal_(a, generator=tl.Generator().manual_seed(0)),
        ]
        print([hashlib.sha256(each.numpy().tobytes()).hexdigest()[:8] for each in results])
    """
    one, two = (run_python(code, OMP_NUM_THREADS=n, OPENBLAS_NUM_THREADS=n) for n in "12")
    assert one == two
