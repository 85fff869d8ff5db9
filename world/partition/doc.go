// Package partition says which items belong to which rank.
package partition
