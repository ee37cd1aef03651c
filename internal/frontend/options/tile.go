package options

import (
	"errors"
	"fmt"
	"image"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/job/tile"
)

// autoTileSize is the value of a bare --tile.
const autoTileSize = "auto"

func addTile(flags *pflag.FlagSet, task *vidinfer.Task) {
	flags.Var(tileFlag{task}, "tile", "also run the detector on overlapping tiles, to find small objects; "+
		"--tile=640 or --tile=WxH sets their size")
	flags.Lookup("tile").NoOptDefVal = autoTileSize
	Parsed(flags, &task.TileOverlap, "tile-overlap", "F", parseOptionalNumber,
		fmt.Sprintf("with --tile: the fraction of a tile that it shares with each neighbour (default %g)",
			tile.DefaultOverlap))
}

// tileFlag is the value of --tile, which is a switch that may also give a size.
type tileFlag struct{ task *vidinfer.Task }

// Type is empty, or the help would show the size after a space.
func (tileFlag) Type() string { return "" }

// String has one spelling for each value, since --resume compares it.
func (f tileFlag) String() string {
	switch size := f.task.TileSize; {
	case !f.task.Tile:
		return ""
	case size == image.Point{}:
		return autoTileSize
	default:
		return fmt.Sprintf("%dx%d", size.X, size.Y)
	}
}

func (f tileFlag) Set(text string) (err error) {
	f.task.Tile, f.task.TileSize = true, image.Point{}
	switch strings.ToLower(text) {
	case autoTileSize, strconv.FormatBool(true):
	case strconv.FormatBool(false):
		f.task.Tile = false
	default:
		f.task.TileSize, err = parseTileSize(text)
	}
	return err
}

func parseTileSize(text string) (image.Point, error) {
	width, height, hasBoth := strings.Cut(strings.ToLower(text), "x")
	if !hasBoth {
		height = width
	}
	w, widthErr := Positive(width)
	h, heightErr := Positive(height)
	if widthErr != nil || heightErr != nil {
		return image.Point{}, errors.New("want one side of a square, such as 640, or WIDTHxHEIGHT, or auto")
	}
	return image.Pt(w, h), nil
}

// CheckStrayTileSize catches "--tile 640", whose size would be taken for a file.
func CheckStrayTileSize(flags *pflag.FlagSet, args []string) error {
	if flag := flags.Lookup("tile"); flag == nil || flag.Value.String() != autoTileSize {
		return nil
	}
	for _, arg := range args {
		if _, err := parseTileSize(arg); err != nil && arg != autoTileSize {
			continue
		}
		if _, err := os.Stat(arg); err != nil {
			return fmt.Errorf("%q is not an input: --tile takes its size after an equals sign, as in --tile=%s", arg, arg)
		}
	}
	return nil
}
