// Package matrix runs collectives on gonum's dense matrices and vectors.
//
// A vector counts as a matrix of one column. Views work wherever a matrix does,
// at the price of a compact copy, and the elements between their rows are never
// touched. As in gonum, a destination that is empty takes the shape it needs,
// and any other must have that shape already.
//
// Shapes are compared across ranks before any data moves, so 2x3 against 3x2 is
// [collectives.ErrMismatch] on every rank. After that or a bad argument, no
// matrix has changed and the group stays usable.
//
// A matrix or vector that is distributed by rows is each rank's block of rows,
// in rank order. gonum has no matrix of 0 rows, so a rank without rows holds an
// empty one.
package matrix
