package wal

import (
	"context"
	"iter"
	"time"

	"github.com/xlog/xlog/internal/fsys"
)

func WithDisk(disk fsys.FS) Option { return func(c *config) { c.disk = disk } }

func FollowOn[T any](ctx context.Context, disk fsys.FS, dir string, enc Encoding[T], start Start) iter.Seq2[Tx[T], error] {
	return store[T]{dir, enc, disk}.follow(ctx, start)
}

func PruneOn[T any](disk fsys.FS, dir string, enc Encoding[T], olderThan time.Duration) (Pruning, error) {
	return store[T]{dir, enc, disk}.lockAndPrune(olderThan)
}
