package rotate

import (
	"github.com/xlog/xlog/internal/rotor"
	"github.com/xlog/xlog/writer"
)

const defaultMaxFileSize = 64 << 20

// An Option configures a RotatingWriter. New refuses invalid values.
type Option func(*rotor.Config)

// MaxFileSize ends a file after the transaction that brings it to n bytes, as stored. The default is 64 MiB.
func MaxFileSize(n int64) Option { return func(cfg *rotor.Config) { cfg.MaxFileSize = n } }

// WriterOptions sets the compression, sync mode and so on of each file. writer.Overwrite has no effect.
func WriterOptions(opts ...writer.Option) Option {
	return func(cfg *rotor.Config) {
		for _, opt := range opts {
			opt(&cfg.Sink)
		}
	}
}

// PublishEarly gives each file its final name as soon as its header is durable, as Tarantool does.
// Synced rows then survive a crash, and followers see them. The last file is unsealed
// while it grows, and a power loss can tear or damage what follows its synced rows.
func PublishEarly() Option { return func(cfg *rotor.Config) { cfg.Live = true } }
