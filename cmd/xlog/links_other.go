//go:build !unix

package main

import "io/fs"

func hasOneName(fs.FileInfo) bool { return false }
