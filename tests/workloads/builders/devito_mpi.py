"""Diffuses heat over a grid that the ranks share. Rank 0 prints the size of the job and the field's norm."""

from devito import Eq, Grid, Operator, TimeFunction, norm

grid = Grid(shape=(16, 16))
heat = TimeFunction(name="heat", grid=grid, space_order=2)
heat.data[0, 6:10, 6:10] = 1
Operator(Eq(heat.forward, heat + 0.0005 * heat.laplace)).apply(time_M=9)
result = norm(heat)
if grid.distributor.myrank == 0:
    print(grid.distributor.nprocs, f"{result:.5f}")
