package atomicfile

import (
	"fmt"
	"path/filepath"
	"syscall"

	"github.com/vidinfer/vidinfer/internal/base/redact"
	"github.com/vidinfer/vidinfer/source"
)

// CheckOverwrites fails if writing the outputs would replace an input, or if two outputs have the same path. It ignores
// empty paths.
func CheckOverwrites(inputs []source.Input, outputs ...string) error {
	named := map[string]bool{}
	replaced := map[fileID]string{}
	for _, output := range outputs {
		if output == "" {
			continue
		}
		absolute, _ := filepath.Abs(output)
		if named[absolute] {
			return fmt.Errorf("%s is given for two outputs", redact.Text(output))
		}
		named[absolute] = true
		if output == Stdout {
			continue
		}
		for _, path := range []string{output, PartialName(output)} {
			if id, ok := regularFileID(path); ok {
				replaced[id] = path
			}
		}
	}
	if len(replaced) == 0 {
		return nil
	}
	for _, in := range inputs {
		path := in.Path
		if path == "-" {
			path = "/dev/stdin"
		}
		if id, ok := regularFileID(path); ok && replaced[id] != "" {
			return fmt.Errorf("the output %s would overwrite an input", replaced[id])
		}
	}
	return nil
}

// fileID is the same for every path and link that leads to a file.
type fileID struct{ device, inode uint64 }

func regularFileID(path string) (id fileID, ok bool) {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFREG {
		return id, false
	}
	return fileID{stat.Dev, stat.Ino}, true
}
