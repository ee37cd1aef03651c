package api

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/vidinfer/vidinfer"

type listedPackage struct {
	ImportPath, Name, Export string
	Imports, Deps            []string
}

// place is the path inside the module, with "." for the root, or "" for another module's package.
func place(importPath string) string {
	if rest, isOurs := strings.CutPrefix(importPath+"/", module+"/"); isOurs {
		return strings.TrimSuffix(rest, "/") + map[bool]string{true: "."}[rest == ""]
	}
	return ""
}

func (p listedPackage) isPublic() bool {
	return place(p.ImportPath) != "" && p.Name != "main" && p.Export != "" && !slices.Contains(strings.Split(p.ImportPath, "/"), "internal")
}

var listing = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "list", "-export", "-deps", "-json=ImportPath,Name,Export,Imports,Deps", module+"/...").Output()
})

// packages are the module's, and all that they import.
func packages(t *testing.T) map[string]listedPackage {
	text, err := listing()
	require.NoError(t, err)
	all := map[string]listedPackage{}
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More(); {
		var p listedPackage
		require.NoError(t, decoder.Decode(&p))
		all[p.ImportPath] = p
	}
	return all
}
