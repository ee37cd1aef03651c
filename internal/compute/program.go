package compute

import (
	_ "embed"
	"fmt"
	"io/fs"
	"strings"
	"sync"
)

// Program is a set of kernels that are compiled together.
type Program struct {
	// Files holds the OpenCL C sources and the PTX.
	Files fs.FS
	// GPU and CPU list the source files for each kind of device, in the order in which they are joined.
	GPU, CPU []string
	// PTX is the file that was compiled from the GPU sources ahead of time, for CUDA.
	PTX string
	// Compiled is the name under which package cpu links the CPU sources, which were compiled ahead of time.
	Compiled string
}

// Module is a compiled program. Only the driver that built it knows its type.
type Module any

// Samples is the name of the source file that reads samples from any surface. Every program may list it.
const Samples = "sample.cl"

//go:embed sample.cl
var samplesSource []byte

// Source joins the named files, with #line directives so that the compiler's messages point into them. A name of the
// form -DNAME defines that macro.
func (p *Program) Source(names []string) (string, error) {
	var source strings.Builder
	for _, name := range names {
		if macro, ok := strings.CutPrefix(name, "-D"); ok {
			fmt.Fprintf(&source, "#define %s\n", macro)
			continue
		}
		text, err := p.readFile(name)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&source, "#line 1 \"%s\"\n%s", name, text)
	}
	return source.String(), nil
}

func (p *Program) readFile(name string) ([]byte, error) {
	if name == Samples {
		return samplesSource, nil
	}
	return fs.ReadFile(p.Files, name)
}

// Build returns a program's module, and compiles the program on its first use. Compiling can take seconds, but it
// delays only the callers that want the same program. A failure is not remembered, so the next call tries again.
func (d *Device) Build(program *Program) (Module, error) {
	if err := d.Hold(); err != nil {
		return nil, err
	}
	defer d.Drop()
	module, err := d.modules.get(d.driver, program)
	if err != nil {
		return nil, d.named(err)
	}
	return module, nil
}

// moduleCache holds a device's compiled programs, and those that are being compiled.
type moduleCache struct {
	// mu is taken for every launch, and is therefore never held while compiling.
	mu     sync.Mutex
	builds map[*Program]*build
}

// build is one attempt to compile a program.
type build struct {
	once   sync.Once
	module Module
	err    error
}

func (c *moduleCache) get(driver Driver, program *Program) (Module, error) {
	b := c.buildOf(program)
	b.once.Do(func() {
		b.module, b.err = driver.Build(program)
		if b.err != nil {
			c.forget(program)
		}
	})
	return b.module, b.err
}

func (c *moduleCache) buildOf(program *Program) *build {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.builds == nil {
		c.builds = map[*Program]*build{}
	}
	if c.builds[program] == nil {
		c.builds[program] = &build{}
	}
	return c.builds[program]
}

func (c *moduleCache) forget(program *Program) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.builds, program)
}
