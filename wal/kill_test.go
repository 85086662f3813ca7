package wal_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/xlog/xlog/wal"
)

// victimEnv holds the mode and directory of a copy of the test binary that writes until it is killed.
const victimEnv = "WAL_TEST_VICTIM"

func TestKillingTheProcessLosesNothingAcknowledgedOrSeen(t *testing.T) { both(t, kill, kill) }

func kill[T any](t *testing.T, k kit[T]) {
	if mode, dir, ok := strings.Cut(os.Getenv(victimEnv), ":"); ok {
		k.victim(t, dir, map[string]wal.Durability{"relaxed": wal.Relaxed}[mode])
		return
	}
	dir := t.TempDir()
	promised := map[int64]string{}
	for round := range 6 {
		mode := []string{"strict", "relaxed"}[round%2]
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
		cmd.Env, cmd.Stderr = append(os.Environ(), victimEnv+"="+mode+":"+dir), os.Stderr
		_, err := cmd.StdinPipe()
		must(t, err)
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		count, enough := 0, 40+70*round
		for in := bufio.NewScanner(out); in.Scan(); {
			var n int64
			var text string
			if _, err := fmt.Sscanf(in.Text(), "safe %d %s", &n, &text); err != nil || promised[n] != "" && promised[n] != text {
				t.Fatalf("the writer says %q, after %q for that number", in.Text(), promised[n])
			}
			promised[n] = text
			if count++; count == enough {
				must(t, cmd.Process.Kill())
			}
		}
		if err := cmd.Wait(); count < enough {
			t.Fatalf("the writer ended by itself: %v", err)
		}

		first, last := int64(0), int64(0)
		for tx, err := range wal.Read(dir, k.enc, wal.FromBeginning()) {
			if err != nil {
				wantError(t, err, wal.ErrBadTail)
				break
			}
			if last = tx.Number; first == 0 {
				first = last
			}
			if want := promised[last]; want != "" {
				equal(t, k.join(tx.Items), want)
			}
		}
		for n := range promised {
			if n > last {
				t.Fatalf("round %d: %d was promised, and the log has %d to %d", round, n, first, last)
			}
		}
	}
	l, err := wal.Open(dir, k.enc)
	must(t, err)
	defer l.Close()
	equal(t, int64(len(k.texts(t, l.Replay()))), l.Last()-l.Checkpoint())
}

// victim appends, watches and prunes, and prints each number that it is told is safe.
func (k kit[T]) victim(t *testing.T, dir string, mode wal.Durability) {
	check := func(err error) {
		if err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
	}
	l, err := wal.Open(dir, k.enc, wal.WithMaxFileSize(2000), wal.WithDurability(mode), wal.WithSyncInterval(time.Millisecond), wal.WithRetention(0))
	check(err)
	w, err := l.Watch(wal.FromCursor("mail"))
	check(err)
	for g := range 4 {
		go func() {
			for i := 0; ; i++ {
				text := fmt.Sprintf("%d/%d/%d", os.Getpid(), g, i)
				n, err := l.Append(t.Context(), k.item(text))
				check(err)
				fmt.Println("safe", n, text)
			}
		}()
	}
	go func() {
		for {
			tx, err := w.Next(t.Context())
			check(err)
			if fmt.Println("safe", tx.Number, k.join(tx.Items)); tx.Number%50 == 0 {
				check(w.Ack(tx.Number))
				check(l.SaveCheckpoint(max(tx.Number, l.Checkpoint())))
			}
		}
	}()
	_, _ = io.Copy(io.Discard, os.Stdin) // which ends if the parent does
	os.Exit(1)
}
