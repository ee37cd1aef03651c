package track

import (
	"cmp"
	"math"
	"slices"
)

// link is a possible match, and its worth, which is above 0.
type link struct {
	row, column int
	worth       float64
}

// assign picks the links of the greatest total worth that share no row and no column. It adds a row at a time by the
// cheapest path of exchanges, and follows only links, so a crowd costs no more than its overlaps.
func assign(links []link) (chosen []link) {
	var rows, columns int
	for _, l := range links {
		rows, columns = max(rows, l.row+1), max(columns, l.column+1)
	}
	// Each row also has a column of its own, worth nothing, which stands for no match.
	byRow := make([][]link, rows)
	for row := range byRow {
		byRow[row] = []link{{row, columns + row, 0}}
	}
	for _, l := range links {
		byRow[l.row] = append(byRow[l.row], l)
	}
	// A column's price keeps every matched row on its best link.
	price, holder, held := make([]float64, columns+rows), map[int]int{}, make([]link, rows)
	for start := range rows {
		cost, via, settled := map[int]float64{}, map[int]link{}, map[int]bool{}
		var frontier []int
		column := -1
		for row, base, taken := start, 0.0, true; taken; {
			for _, l := range byRow[row] {
				known, seen := cost[l.column]
				if !seen {
					known, frontier = math.Inf(1), append(frontier, l.column)
				}
				if c := base + price[l.column] - l.worth; c < known && !settled[l.column] {
					cost[l.column], via[l.column] = c, l
				}
			}
			column = slices.MinFunc(frontier, func(a, b int) int { return cmp.Compare(cost[a], cost[b]) })
			settled[column], frontier = true, slices.DeleteFunc(frontier, func(c int) bool { return c == column })
			if row, taken = holder[column]; taken {
				base = cost[column] - (price[column] - held[row].worth)
			}
		}
		for c := range settled {
			price[c] += cost[column] - cost[c]
		}
		for row := -1; row != start; {
			l := via[column]
			row, holder[column] = l.row, l.row
			column, held[row] = held[row].column, l
		}
	}
	return slices.DeleteFunc(held, func(l link) bool { return l.column >= columns })
}
