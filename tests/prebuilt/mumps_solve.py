"""Solves a Poisson problem whose answer is known, with MUMPS, which is Fortran, and by iteration."""

from mpi4py import MPI
from petsc4py import PETSc

SIDE = 60

assert MPI.Get_library_version().startswith("HT") and PETSc.COMM_WORLD.size == 3
matrix = PETSc.Mat().createAIJ([SIDE * SIDE] * 2, nnz=5)
for row in range(*matrix.getOwnershipRange()):
    y, x = divmod(row, SIDE)
    matrix[row, row] = 4.0
    for other_y, other_x in [(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)]:
        if 0 <= other_y < SIDE and 0 <= other_x < SIDE:
            matrix[row, other_y * SIDE + other_x] = -1.0
matrix.assemble()
answer, right_side = matrix.createVecs()
answer.array[:] = [row % 7 for row in range(*answer.getOwnershipRange())]
matrix.mult(answer, right_side)

for method, preconditioner in [("preonly", "lu"), ("cg", "gamg")]:
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType(method)
    solver.setTolerances(rtol=1e-12)
    solver.getPC().setType(preconditioner)
    if preconditioner == "lu":
        solver.getPC().setFactorSolverType("mumps")
    found = answer.duplicate()
    solver.solve(right_side, found)
    error = (found - answer).norm()
    assert error < 1e-6, (preconditioner, error)
    PETSc.Sys.Print(f"petsc4py: {preconditioner} is within {error:.0e}")
