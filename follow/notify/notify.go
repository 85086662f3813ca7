// Package notify wakes a follower by the operating system's file events, which is quicker than polling.
// It is apart from package follow so that only its users depend on fsnotify.
package notify

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// pollPause is how long Wait takes where there are no events to be had.
const pollPause = 10 * time.Millisecond

// A Watcher is a follow.Watcher. It is safe for concurrent use, but followers of the same path need one
// each: otherwise one can take another's wake-up, and delay it until its poll interval has passed.
//
// Where a path cannot be watched, as when the system's limit on watches is reached, it polls.
type Watcher struct {
	events *fsnotify.Watcher // nil if the system has none to give
	done   chan struct{}     // closed once events are no longer passed on

	mu    sync.Mutex
	paths map[string]*watch // as given to Wait
}

type watch struct {
	dir     string        // what the system watches: the path, or a file's directory, which outlasts renames
	changed chan struct{} // holds one wake-up
	armed   bool
}

// New returns a Watcher, which the caller must close.
func New() *Watcher {
	w := &Watcher{paths: map[string]*watch{}, done: make(chan struct{})}
	if events, err := fsnotify.NewWatcher(); err == nil {
		w.events = events
		go w.relay()
	}
	return w
}

// Wait returns once path, or a file in or beside it, may have changed since the last Wait for it
// returned. The first returns at once. The only error is that of ctx.
func (w *Watcher) Wait(ctx context.Context, path string) error {
	changed := w.arm(path)
	var poll <-chan time.Time
	if changed == nil {
		poll = time.After(pollPause)
	}
	select {
	case <-changed:
	case <-poll:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// arm returns the channel for path's wake-ups, or nil if it cannot be watched.
func (w *Watcher) arm(path string) <-chan struct{} {
	w.mu.Lock()
	at := w.paths[path]
	if at == nil {
		at = &watch{changed: make(chan struct{}, 1)}
		w.paths[path] = at
	}
	armed := at.armed
	w.mu.Unlock()
	if armed {
		return at.changed
	}

	dir, err := directoryOf(path)
	if err != nil || w.events == nil {
		return nil
	}
	// Add may wait for relay, so it is called without the lock.
	w.set(at, dir, true)
	if w.events.Add(dir) != nil {
		w.set(at, dir, false)
		return nil
	}
	at.wake() // for what happened before now
	return at.changed
}

func (w *Watcher) set(at *watch, dir string, armed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	at.dir, at.armed = dir, armed
}

// directoryOf returns one name for a directory however it is reached, since events come under one only.
func directoryOf(path string) (string, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() { // a file may so far have only its temporary name
		if path, err = filepath.EvalSymlinks(filepath.Dir(path)); err != nil {
			return "", err
		}
	}
	return filepath.Abs(path)
}

func (at *watch) wake() {
	select {
	case at.changed <- struct{}{}:
	default:
	}
}

func (w *Watcher) relay() {
	defer close(w.done)
	for open := true; open; {
		var event fsnotify.Event // stays blank after an error, such as an overflow, or Close
		select {
		case event, open = <-w.events.Events:
		case _, open = <-w.events.Errors:
		}
		w.dispatch(event)
	}
}

// dispatch wakes those whom event concerns, which for a blank one is all.
func (w *Watcher) dispatch(event fsnotify.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	parent := filepath.Dir(event.Name)
	for _, at := range w.paths {
		// The watch ends with its directory, and another may take that name.
		lost := event.Name == "" || event.Name == at.dir && event.Has(fsnotify.Remove|fsnotify.Rename)
		if lost || parent == at.dir {
			at.armed = at.armed && !lost
			at.wake()
		}
	}
}

// Close releases the watches. After that, Wait polls.
func (w *Watcher) Close() error {
	if w.events == nil {
		return nil
	}
	err := w.events.Close()
	<-w.done
	return err
}
