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

// place returns a package's path inside the module: "." for the root, and "" for another module's package.
func place(importPath string) string {
	if importPath == module {
		return "."
	}
	if rest, isOurs := strings.CutPrefix(importPath, module+"/"); isOurs {
		return rest
	}
	return ""
}

func (p listedPackage) isPublic() bool {
	isImportable := p.Name != "main" && p.Export != ""
	isInternal := slices.Contains(strings.Split(p.ImportPath, "/"), "internal")
	return place(p.ImportPath) != "" && isImportable && !isInternal
}

var listing = sync.OnceValues(func() ([]byte, error) {
	const fields = "-json=ImportPath,Name,Export,Imports,Deps"
	return exec.Command("go", "list", "-export", "-deps", fields, module+"/...").Output()
})

// packages returns the module's packages, and all the packages that they import, by import path.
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
