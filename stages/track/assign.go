package track

import (
	"cmp"
	"math"
	"slices"
)

// link is a possible match of a row with a column. Its worth is above 0.
type link struct {
	row, column int
	worth       float64
}

// assign solves the assignment problem: it picks the links of the greatest total worth that share no row and no column.
//
// It is the Hungarian method, which adds one row at a time along the shortest augmenting path. The search follows only
// the given links, so a crowd costs no more than its overlaps.
func assign(links []link) []link {
	var rows, columns int
	for _, l := range links {
		rows = max(rows, l.row+1)
		columns = max(columns, l.column+1)
	}
	m := matching{
		links:  make([][]link, rows),
		price:  make([]float64, columns+rows),
		holder: map[int]int{},
		held:   make([]link, rows),
	}
	// Each row also has a column of its own, worth nothing, which stands for no match.
	for row := range rows {
		m.links[row] = []link{{row: row, column: columns + row}}
	}
	for _, l := range links {
		m.links[l.row] = append(m.links[l.row], l)
	}
	for row := range rows {
		m.add(row)
	}
	return slices.DeleteFunc(m.held, func(l link) bool { return l.column >= columns })
}

// matching is the best assignment of the rows that have been added so far.
type matching struct {
	// links holds each row's links.
	links [][]link
	// price holds each column's dual variable. Every matched row holds its best link, once the prices are deducted.
	price []float64
	// holder maps a matched column to its row, and held has each matched row's link.
	holder map[int]int
	held   []link
}

// add matches one more row, and moves the rows that stand in its way to other columns.
func (m *matching) add(start int) {
	column, via := m.shortestPath(start)
	for {
		l := via[column]
		vacated := m.held[l.row].column
		m.holder[column] = l.row
		m.held[l.row] = l
		if l.row == start {
			return
		}
		column = vacated
	}
}

// shortestPath runs Dijkstra's search from a row to the nearest free column, and updates the prices. via has the link
// by which the search reached each column.
func (m *matching) shortestPath(start int) (end int, via map[int]link) {
	via = map[int]link{}
	cost := map[int]float64{}
	settled := map[int]bool{}
	var frontier []int
	row, costToRow := start, 0.0
	for {
		for _, l := range m.links[row] {
			known, seen := cost[l.column]
			if !seen {
				known = math.Inf(1)
				frontier = append(frontier, l.column)
			}
			offered := costToRow + m.price[l.column] - l.worth
			if offered < known && !settled[l.column] {
				cost[l.column] = offered
				via[l.column] = l
			}
		}
		end = slices.MinFunc(frontier, func(a, b int) int { return cmp.Compare(cost[a], cost[b]) })
		settled[end] = true
		frontier = slices.DeleteFunc(frontier, func(column int) bool { return column == end })
		holder, isTaken := m.holder[end]
		if !isTaken {
			break
		}
		row = holder
		costToRow = cost[end] - (m.price[end] - m.held[row].worth)
	}
	for column := range settled {
		m.price[column] += cost[end] - cost[column]
	}
	return end, via
}
