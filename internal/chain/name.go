package chain

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/xlog/xlog/format"
)

// Extension returns the end of the names of a type of file, such as ".xlog".
func Extension(t format.Filetype) string { return "." + strings.ToLower(string(t)) }

// FileName returns the name that Tarantool gives to the file with a signature or run id.
func FileName(number int64, t format.Filetype) string {
	return fmt.Sprintf("%020d%s", number, Extension(t))
}

// ParseName reports in ok whether name is a number, the extension of t and perhaps
// more, and in exact whether it is that number's FileName.
func ParseName(name string, t format.Filetype) (number int64, exact, ok bool) {
	digits, _, found := strings.Cut(name, Extension(t))
	n, err := strconv.ParseUint(digits, 10, 63)
	if !found || err != nil {
		return 0, false, false
	}
	return int64(n), name == FileName(int64(n), t), true
}
