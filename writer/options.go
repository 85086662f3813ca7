package writer

import (
	"io/fs"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/frame"
	"github.com/xlog/xlog/internal/fsys"
	"github.com/xlog/xlog/internal/sink"
)

// An Option configures a Writer. Create and NewWriter refuse invalid values.
type Option func(*sink.Config)

func configure(opts []Option) sink.Config {
	var cfg sink.Config
	for _, opt := range opts {
		opt(&cfg)
	}
	return cfg
}

// WithCompression says which blocks are compressed, and how. The default is Tarantool's: level 3, from 2 KiB.
func WithCompression(c format.Compression) Option {
	return func(cfg *sink.Config) { cfg.Compression = frame.Policy(c) }
}

// NoCompression stores every block plain.
func NoCompression() Option { return WithCompression(format.Compression{Disabled: true}) }

// Version sets the header's Version line where Meta.Version is blank. By default it is then left out.
func Version(s string) Option { return func(cfg *sink.Config) { cfg.Version = s } }

// Overwrite lets Create replace an existing file, atomically at Close, and a temporary file that was left behind.
func Overwrite() Option { return func(cfg *sink.Config) { cfg.Overwrite = true } }

// WithAccessOf gives the file from Create the permissions of like, and its owner if the process may set that.
// The default is 0644 less the umask; note that a snapshot holds password hashes.
func WithAccessOf(like fs.FileInfo) Option { return func(cfg *sink.Config) { cfg.Like = like } }

// WithWorkers compresses on n cores, the caller's included, and from 2 on writes a long file in the background. 1 starts no goroutine.
// The default, or 0, is GOMAXPROCS up to 8. Workers end by themselves when they run out of work.
func WithWorkers(n int) Option { return func(cfg *sink.Config) { cfg.Workers = n } }

// A SyncMode says how [Writer.Sync] and [Writer.Close] make data durable.
type SyncMode int

// The sync modes.
const (
	SyncNormal   SyncMode = iota // fsync; the default
	SyncNone                     // nothing, so a power loss can leave a partial file under its final name
	SyncDataSync                 // fdatasync where there is one, else fsync
)

// Sync sets the SyncMode.
func Sync(mode SyncMode) Option { return func(cfg *sink.Config) { cfg.Sync = fsys.SyncMode(mode) } }
