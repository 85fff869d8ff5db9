package post

import "slices"

// A queue is first in, first out, and reuses its memory.
type queue[T any] struct {
	items []T
	head  int
}

func (q *queue[T]) all() []T    { return q.items[q.head:] }
func (q *queue[T]) empty() bool { return q.head == len(q.items) }
func (q *queue[T]) first() T    { return q.items[q.head] }
func (q *queue[T]) push(v T)    { q.items = append(q.items, v) }

func (q *queue[T]) pop() T {
	v := q.first()
	clear(q.all()[:1])
	if q.head++; 2*q.head >= len(q.items) {
		q.items, q.head = slices.Delete(q.items, 0, q.head), 0
	}
	return v
}

func (q *queue[T]) insert(i int, v T) { q.items = slices.Insert(q.items, q.head+i, v) }

// remove takes out the first item that matches, and reports whether one did.
func (q *queue[T]) remove(match func(T) bool) bool {
	i := slices.IndexFunc(q.all(), match)
	if i == 0 {
		q.pop()
	} else if i > 0 {
		q.items = slices.Delete(q.items, q.head+i, q.head+i+1)
	}
	return i >= 0
}
