"""Solves a Poisson problem under MPI. Rank 0 prints the size of the job and the solution's integral."""

import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem.petsc import LinearProblem
from mpi4py import MPI

square = mesh.create_unit_square(MPI.COMM_WORLD, 8, 8)
space = fem.functionspace(square, ("Lagrange", 1))
edge = fem.locate_dofs_geometrical(space, lambda x: np.isclose(x[0], 0))
u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
problem = LinearProblem(
    ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx,
    v * ufl.dx,
    bcs=[fem.dirichletbc(0.0, edge, space)],
    petsc_options_prefix="poisson",
    petsc_options={"ksp_type": "cg", "ksp_rtol": 1e-12},
)
integral = square.comm.allreduce(fem.assemble_scalar(fem.form(problem.solve() * ufl.dx)))
if square.comm.rank == 0:
    print(square.comm.size, f"{integral:.10f}")
