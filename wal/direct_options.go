package wal

type directConfig struct {
	cursor   string
	fromNow  bool
	maxLine  int
	skip     func(fault error)
	notice   func(message string)
	caughtUp func() error
}

// A DirectOption configures [OpenDirect], which refuses invalid values with fs.ErrInvalid.
// The functions that options take are called from OpenDirect and [Direct.Next].
type DirectOption func(*directConfig)

// WithCursorFile names the file that [Direct.Ack] saves to. If it exists, reading goes on from there.
func WithCursorFile(path string) DirectOption { return func(c *directConfig) { c.cursor = path } }

// WithFromNow passes over the lines that are there already, unless the cursor exists. It reads them once, to count them.
func WithFromNow() DirectOption { return func(c *directConfig) { c.fromNow = true } }

// WithMaxLineSize refuses a line of more than n bytes, its line feed included. The default is 64 MiB.
func WithMaxLineSize(n int) DirectOption { return func(c *directConfig) { c.maxLine = n } }

// WithSkipFaults gives each fault to report in place of [Direct.Next], which goes on:
// after a line that is bad or too long, and from the start of a truncated file.
func WithSkipFaults(report func(fault error)) DirectOption {
	return func(c *directConfig) { c.skip = report }
}

// WithOnNotice tells fn, in words for people, where lines may have been missed or may come again,
// as when a file was deleted between two runs. These are not faults, so nothing else reports them.
func WithOnNotice(fn func(message string)) DirectOption {
	return func(c *directConfig) { c.notice = fn }
}

// WithOnCaughtUp calls fn before each wait. It may call [Direct.Ack]. Its error ends the Direct.
func WithOnCaughtUp(fn func() error) DirectOption { return func(c *directConfig) { c.caughtUp = fn } }
