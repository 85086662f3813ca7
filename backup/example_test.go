package backup_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/xlog/xlog/backup"
	"github.com/xlog/xlog/format"
)

func ExampleVerify() {
	report, err := backup.Verify(context.Background(), "../testdata/3.8/rotation")
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range report.Findings {
		fmt.Println(f.Severity, f, f.Advice)
	}
	fmt.Println(report.Restorable, report.Ranges[0].From.VClock, report.Ranges[0].To.VClock)
	// Output: true {} {1: 134}
}

func ExampleRestore() {
	dst, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dst)
	report, err := backup.Restore(context.Background(), "../testdata/3.8/rotation", dst, backup.Before(format.VClock{1: 30}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Reached.VClock, report.Files)
	// Output: {1: 29} [00000000000000000000.snap 00000000000000000000.xlog 00000000000000000025.xlog]
}
