// Package va binds libva, the library of VA-API.
package va

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
)

// status is VAStatus, where 0 is success.
type status int32

var (
	api struct {
		Initialize      func(display uintptr, major, minor *int32) status `c:"vaInitialize"`
		SetInfoHandler  func(display, handler, data uintptr) uintptr      `c:"vaSetInfoCallback"`
		SetErrorHandler func(display, handler, data uintptr) uintptr      `c:"vaSetErrorCallback"`
		Terminate       func(display uintptr) status                      `c:"vaTerminate"`
		IsValid         func(display uintptr) int32                       `c:"vaDisplayIsValid"`
		ErrorText       func(s status) string                             `c:"vaErrorStr"`

		CreateSurfaces func(display uintptr, kind, width, height uint32, ids *uint32, count uint32,
			attributes uintptr, attributeCount uint32) status `c:"vaCreateSurfaces"`
		DestroySurfaces func(display uintptr, ids *uint32, count int32) status `c:"vaDestroySurfaces"`
		SyncSurface     func(display uintptr, surface uint32) status           `c:"vaSyncSurface"`
		ExportSurface   func(display uintptr, surface, kind, flags uint32,
			descriptor *primeDescriptor) status `c:"vaExportSurfaceHandle"`

		CreateImage func(display uintptr, format *imageFormat, width, height int32,
			image *image) status `c:"vaCreateImage"`
		GetImage func(display uintptr, surface uint32, x, y int32, width, height, image uint32) status `c:"vaGetImage"`
		PutImage func(display uintptr, surface, image uint32, x, y, w, h,
			toX, toY, toW, toH int32) status `c:"vaPutImage"`

		DestroyImage func(display uintptr, image uint32) status                        `c:"vaDestroyImage"`
		MapBuffer    func(display uintptr, buffer uint32, data *unsafe.Pointer) status `c:"vaMapBuffer"`
		UnmapBuffer  func(display uintptr, buffer uint32) status                       `c:"vaUnmapBuffer"`
	}
	drm struct {
		GetDisplay func(fd int32) uintptr `c:"vaGetDisplayDRM"`
	}
)

var load = sync.OnceValue(func() error {
	if err := cmp.Or(bindLibrary("libva.so.2", &api), bindLibrary("libva-drm.so.2", &drm)); err != nil {
		return fmt.Errorf("install libva2 and libva-drm2: %w", err)
	}
	return nil
})

func bindLibrary(name string, table any) error {
	library, err := dynlib.Open(name)
	if err != nil {
		return err
	}
	return dynlib.Bind(library, table)
}

func (s status) err(call string) error {
	if s == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s (VA error %d)", call, api.ErrorText(s), int32(s))
}

// Display is a VADisplay.
type Display struct {
	Handle uintptr
	// node is the open render node. It is nil in an adopted display, which its caller owns.
	node *os.File
}

// Nodes lists the render nodes of the GPUs with a PCI vendor ID, or of all GPUs if vendor is 0. If
// VIDINFER_VAAPI_DEVICE is set, Nodes returns only that path.
func Nodes(vendor uint32) []string {
	if path := os.Getenv("VIDINFER_VAAPI_DEVICE"); path != "" {
		return []string{path}
	}
	paths, _ := filepath.Glob("/dev/dri/renderD*")
	return slices.DeleteFunc(paths, func(path string) bool {
		text, _ := os.ReadFile(filepath.Join("/sys/class/drm", filepath.Base(path), "device/vendor"))
		id, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 0, 32)
		return vendor != 0 && uint32(id) != vendor
	})
}

// Open starts the driver behind a render node.
func Open(path string) (*Display, error) {
	if err := load(); err != nil {
		return nil, err
	}
	node, err := os.OpenFile(path, os.O_RDWR|unix.O_NONBLOCK, 0)
	if errors.Is(err, os.ErrPermission) {
		err = fmt.Errorf("%w: join the group render", err)
	}
	if err != nil {
		return nil, err
	}
	d := &Display{drm.GetDisplay(int32(node.Fd())), node}
	if d.Handle == 0 {
		return nil, errors.Join(fmt.Errorf("%s is not a GPU's render node", path), node.Close())
	}
	// Null handlers stop libva from printing.
	api.SetInfoHandler(d.Handle, 0, 0)
	api.SetErrorHandler(d.Handle, 0, 0)
	defer dynlib.KeepSignalHandlers()()
	if err := api.Initialize(d.Handle, new(int32), new(int32)).err("vaInitialize"); err != nil {
		d.Close()
		return nil, fmt.Errorf("%s has no working driver (install intel-media-va-driver or mesa-va-drivers): %w", path, err)
	}
	return d, nil
}

// OpenFirst opens the first render node that has a working driver.
func OpenFirst(nodes []string) (*Display, error) {
	failure := errors.New("there is no render node in /dev/dri")
	for _, node := range nodes {
		display, err := Open(node)
		if err == nil {
			return display, nil
		}
		failure = err
	}
	return nil, failure
}

// Adopt uses a caller's VADisplay. The caller still owns the display.
func Adopt(handle uintptr) (*Display, error) {
	if err := load(); err != nil {
		return nil, err
	}
	if handle == 0 || api.IsValid(handle) == 0 {
		return nil, errors.New("that is not a VADisplay")
	}
	return &Display{Handle: handle}, nil
}

// IsAt reports whether Open made the display from the render node at the path.
func (d *Display) IsAt(path string) bool {
	if d == nil || d.node == nil {
		return false
	}
	own, ownErr := d.node.Stat()
	other, err := os.Stat(path)
	return cmp.Or(ownErr, err) == nil && os.SameFile(own, other)
}

// Close terminates a display that Open made. It does nothing to a nil or adopted display.
func (d *Display) Close() {
	if d != nil && d.node != nil {
		api.Terminate(d.Handle)
		_ = d.node.Close() // nothing was written to it
	}
}
