package planes

import "github.com/vidinfer/vidinfer/internal/compute"

var Programs = []*compute.Program{bufferProgram, imageProgram}
