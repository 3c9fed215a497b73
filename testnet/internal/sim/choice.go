package sim

import "math/rand/v2"

// Pick returns one of its arguments, at random.
func Pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// PickWeighted returns one of some choices, each as often as its weight says.
func PickWeighted[T any](random *rand.Rand, choices []T, weight func(T) int) T {
	total := 0
	for _, c := range choices {
		total += weight(c)
	}
	at, i := random.IntN(total), 0
	for ; at >= weight(choices[i]); i++ {
		at -= weight(choices[i])
	}
	return choices[i]
}

// Deliver returns some of a node's gossip, which must not be empty: perhaps out of order, and perhaps not for the last time.
func Deliver[M any](h *History, inbox *[]M) []M {
	all := *inbox
	if h.Chance(30) {
		h.Random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	}
	batch := all[:Pick(h.Random, len(all), 1+h.Random.IntN(len(all)))]
	if !h.Chance(10) {
		*inbox = all[len(batch):]
	}
	return batch
}
