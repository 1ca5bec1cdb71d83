"""The loop that merges scatter matrices of complete rows, one into another."""

from bayesift.arrays import Longs2, OutFloats2, OutFloats3
from bayesift.compute.kernel import kernel
from bayesift.compute.simd import WIDTH, load, spread, store


@kernel
def merge_cells(pairs: Longs2, mean: OutFloats2, products: OutFloats3, moves: OutFloats2) -> None:
    """In order, merge each cell of pairs[0] into that of pairs[1].

    `products` is cells x u x u, for u = [features - mean, 1]. `moves` is 2 x u zeros, for what the
    deviations of each of the two gain from the new mean.
    """
    one, size = mean.shape[1], products.shape[1]
    for pair in range(pairs.shape[1]):
        source, target = pairs[0, pair], pairs[1, pair]
        added = products[source, one, one]
        if added == 0:
            continue
        share = added / (products[target, one, one] + added)
        for j in range(one):
            merged = mean[target, j] + (mean[source, j] - mean[target, j]) * share
            moves[0, j], moves[1, j] = mean[target, j] - merged, mean[source, j] - merged
            mean[target, j] = merged
        for j in range(0, size, WIDTH):
            count, ours, theirs = size - j, target * size * size + j, source * size * size + j
            our_move, their_move = load(moves, j, count), load(moves, size + j, count)
            our_sums = load(products, ours + one * size, count)
            our_sums = our_sums + spread(products[target, one, one]) * our_move
            their_sums = load(products, theirs + one * size, count) + spread(added) * their_move
            for i in range(size):
                a = load(products, ours + i * size, count) + spread(moves[0, i]) * our_sums
                b = load(products, theirs + i * size, count) + spread(moves[1, i]) * their_sums
                a = a + spread(products[target, i, one]) * our_move
                b = b + spread(products[source, i, one]) * their_move
                store(products, ours + i * size, count, a + b)
