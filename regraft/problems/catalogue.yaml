# `sizes` go into problem.json. A problem that is `drawn` has a new instance for each attempt.
circle-packing-26: &circles
  family: geometry
  task: Pack 26 circles into the unit square, with the largest sum of radii.
  solution: >-
    a list of [x, y, radius]. The square runs from (0, 0) to (1, 1). Circles may touch, and an
    overlap of any size is refused
  grader: circles
  metric: sum_of_radii
  sizes: {circles: 26, in_a_square: true}
  best_known: "2.635983"
  source: Specht's table at Packomania, September 2026
circle-packing-32:
  <<: *circles
  task: Pack 32 circles into the unit square, with the largest sum of radii.
  sizes: {circles: 32, in_a_square: true}
  best_known: "2.939573"
circle-packing-rectangle-21:
  <<: *circles
  task: Pack 21 circles into a rectangle of perimeter 4, with the largest sum of radii.
  solution: >-
    a list of [x, y, radius]. The rectangle has a corner at (0, 0), and any shape whose width and
    height add up to 2. Circles may touch, and an overlap of any size is refused
  sizes: {circles: 21, in_a_square: false}
  best_known: "2.365832"
  source: &alphaevolve Novikov and others, 2025
heilbronn-triangle-11: &triangles
  family: geometry
  task: Place 11 points in a triangle, so that the smallest triangle among them is largest.
  solution: >-
    a list of [x, y], in the triangle with corners (0, 0), (1, 0) and (0, 1). The area counts as a
    share of that triangle's
  grader: triangles
  metric: smallest_area
  sizes: {points: 11, in_a_triangle: true}
  best_known: "0.036530"
  source: *alphaevolve
heilbronn-convex-13:
  <<: *triangles
  task: Place 13 points in any convex region, so that the smallest triangle among them is largest.
  solution: a list of [x, y]. The area counts as a share of their convex hull's
  sizes: {points: 13, in_a_triangle: false}
  best_known: "0.030937"
distance-ratio-14:
  family: geometry
  task: Place 14 points in space, with the least ratio of their largest distance to their smallest.
  solution: a list of [x, y, z]. The square of the ratio counts
  grader: distances
  metric: squared_ratio
  minimize: true
  sizes: {points: 14, dimensions: 3}
  best_known: "4.16585"
  source: *alphaevolve

autocorrelation-1: &steps
  family: analysis
  task: Find a step function f, nowhere negative, with the least max(f*f) / (∫f)².
  solution: >-
    the heights of up to 20,000 equal steps from -1/4 to 1/4, as whole numbers from 0 to 10**12
  grader: steps
  metric: peak
  minimize: true
  sizes: {signed: false}
  best_known: "1.502862"
  source: Tao's table of optimization constants, August 2026
autocorrelation-3:
  <<: *steps
  task: Find a step function f, of either sign, with the least max|f*f| / (∫f)².
  solution: >-
    the heights of up to 20,000 equal steps from -1/4 to 1/4, as whole numbers from -10**12 to
    10**12
  sizes: {signed: true}
  best_known: "1.454673"
  source: Patankar, in Tao's table of optimization constants, 2026
minimum-overlap:
  <<: *steps
  task: Find a step function h with the least largest overlap ∫h(x)(1 - h(x + k))dx, after Erdős.
  solution: >-
    the heights of up to 20,000 equal steps from 0 to 2, as whole numbers from 0 to 10**12, which
    stands for 1. Their mean must be exactly a half
  metric: overlap
  best_known: "0.380868"

flow-shop-50x20:
  family: scheduling
  task: Order 50 jobs for a line of 20 machines, to finish soonest (Taillard's ta051).
  solution: >-
    the numbers of the jobs, from 0, in their order. problem.json has `durations[job][machine]`
  grader: flow_shop
  metric: makespan
  minimize: true
  sizes: {jobs: 50, machines: 20, time_seed: 1539989115}
  best_known: "3846"
  source: Taillard's table of bounds, June 2026
job-shop-30x20:
  family: scheduling
  task: Schedule 30 jobs, each with its own route over 20 machines, to finish soonest (Taillard's ta41).
  solution: >-
    for each job, a list of the times at which its operations start. problem.json has the machine
    of each operation as `routes[job][step]`, and its length as `durations[job][step]`
  grader: job_shop
  metric: makespan
  minimize: true
  sizes: {jobs: 30, machines: 20, time_seed: 1841414609, machine_seed: 1357882888}
  best_known: "2005"
  source: the ScheduleOpt table of benchmarks

tour-2d-10000: &tours
  family: routing
  task: Find a short round trip through 10,000 random cities on a torus.
  solution: >-
    the numbers of the cities, from 0, in their order. instance.json lists their coordinates, which
    wrap around at 10**9. The length counts in sides of the torus, over the `scale` in problem.json
  grader: tours
  metric: tour_length
  minimize: true
  drawn: true
  sizes: {cities: 10000, dimensions: 2, side: 1000000000, scale: 100}
  best_known: "0.7120"
  source: the mean optimum, by Percus and Martin, 1996
tour-3d-8000:
  <<: *tours
  task: Find a short round trip through 8,000 random cities on a torus of three dimensions.
  sizes: {cities: 8000, dimensions: 3, side: 1000000000, scale: 400}
  best_known: "0.6979"

max-cut-20000: &graphs
  family: graphs
  task: Split a random cubic graph of 20,000 vertices in two, so that the most edges cross.
  solution: the side of each vertex, 0 or 1. instance.json lists the edges
  grader: graphs
  program: cut
  metric: cut_share
  drawn: true
  sizes: {vertices: 20000}
  best_known: "0.9241"
  source: the predicted optimum, by Zdeborová and Boettcher, 2010
bisection-20000:
  <<: *graphs
  task: Split a random cubic graph of 20,000 vertices into equal halves, so that the fewest edges cross.
  program: bisection
  metric: crossing_share
  minimize: true
  best_known: "0.0759"
independent-set-20000:
  <<: *graphs
  task: Choose the most vertices of a random cubic graph of 20,000, with no two of them neighbours.
  solution: for each vertex, 1 if it is chosen and else 0. instance.json lists the edges
  program: independent_set
  metric: set_share
  best_known: "0.4508"
  source: the predicted optimum, by Barbier, Krzakala, Zdeborová and Zhang, 2013
