//go:build unix

package main

import (
	"bufio"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// target serves workload.lua's space until its input closes, and then prints a digest of the contents.
const target = `
box.cfg{listen = 'unix/:./socket', memtx_memory = 2^31, checkpoint_interval = 0, feedback_enabled = false, log_level = 1}
box.schema.user.grant('guest', 'super')
local orders = box.schema.space.create('orders')
orders:create_index('pk')
print('ready')
io.stdout:flush()
require('socket').iowait(0, 'R')
local sum = require('digest').crc32.new()
for _, tuple in orders:pairs() do sum:update(tostring(tuple)) end
print(orders:len(), sum:result())
os.exit(0)`

// playOnce times a command that plays a file into a fresh instance, and returns what that then holds.
func playOnce(program, path string) (took time.Duration, contents string) {
	dir, err := os.MkdirTemp("", "versus")
	check(err)
	server := exec.Command("tarantool", "-e", target)
	server.Dir, server.Stderr = dir, os.Stderr
	stdin, err := server.StdinPipe()
	check(err)
	stdout, err := server.StdoutPipe()
	check(err)
	check(server.Start())
	lines := bufio.NewReader(stdout)
	_, err = lines.ReadString('\n')
	check(err)

	start := time.Now()
	if out, err := exec.Command(program, "play", "unix/:"+filepath.Join(dir, "socket"), path).CombinedOutput(); err != nil {
		log.Fatalf("%s play: %v\n%s", program, err, out)
	}
	took = time.Since(start)

	check(stdin.Close())
	contents, err = lines.ReadString('\n')
	check(err)
	check(server.Wait())
	check(os.RemoveAll(dir))
	return took, contents
}

// comparePlay fails unless both programs leave the same tuples.
func comparePlay(xlog, dir string) {
	printHeading()
	for _, name := range files {
		var want string
		fastest := func(program string) time.Duration {
			shortest := time.Duration(math.MaxInt64)
			best(func() {
				took, contents := playOnce(program, filepath.Join(dir, name))
				if want != "" && contents != want {
					log.Fatalf("%s play %s left %q, and the run before it %q", program, name, contents, want)
				}
				shortest, want = min(shortest, took), contents
			})
			return shortest
		}
		printTimes("play/"+name, fastest("tarantoolctl"), fastest(xlog))
	}
}
