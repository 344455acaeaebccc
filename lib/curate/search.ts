/** Three ways to spend a number of rollouts on one question: the paper's tree search (equations 6 to 11), and its two baselines. */

export interface World<State, Action> {
  /** An action other than those `tried`, if there is one. */
  propose(state: State, tried: Action[]): Promise<Action | undefined>;
  /** Undefined if it fails. */
  take(state: State, action: Action): Promise<State | undefined>;
  /** It has answered, reached the greatest depth, or found nothing new. */
  hasEnded(state: State): boolean;
  /** Goes on to an end, and gives that trajectory's return. Undefined if it fails. */
  simulate(state: State): Promise<number | undefined>;
}

export interface Budget {
  simulations: number;
  branches: number;
  exploration: number;
}

export interface Node<State, Action> {
  state: State;
  visits: number;
  /** Undefined until it is expanded. */
  edges?: Edge<State, Action>[];
}

export interface Edge<State, Action> {
  action: Action;
  value: number;
  visits: number;
  /** The action is carried out only when the edge is first taken. */
  child?: Node<State, Action>;
}

/** The paper gives no value for an edge that has no returns yet. With the highest there is, each is tried before any is repeated. */
const bestReturn = 2;
const beamWidth = 2;

export function uct(edge: { value: number; visits: number }, parentVisits: number, exploration: number): number {
  return edge.value + exploration * Math.sqrt(Math.log(parentVisits + 1) / (edge.visits + 1));
}

/** Returns the root. */
export async function mcts<S, A>(world: World<S, A>, state: S, budget: Budget): Promise<Node<S, A>> {
  const root: Node<S, A> = { state, visits: 0 };
  for (let simulation = 0; simulation < budget.simulations; simulation++) {
    const path = await descend(world, root, budget);
    const leaf = path?.at(-1)?.child;
    const value = leaf && (await world.simulate(leaf.state));
    if (!path || value === undefined) continue;
    root.visits++;
    for (const edge of path) {
      edge.value += (value - edge.value) / ++edge.visits;
      if (edge.child) edge.child.visits++;
    }
  }
  return root;
}

/** Selects, and expands, down to a new node or an end. An action that fails loses its edge, and this simulation. */
async function descend<S, A>(world: World<S, A>, root: Node<S, A>, { branches, exploration }: Budget) {
  const path: Edge<S, A>[] = [];
  for (let node = root; !world.hasEnded(node.state); ) {
    if (!node.edges?.length)
      node.edges = (await expand(world, node.state, branches)).map((action) => ({
        action,
        value: bestReturn,
        visits: 0,
      }));
    const { edges, visits } = node;
    const [edge] = edges.toSorted((a, b) => uct(b, visits, exploration) - uct(a, visits, exploration));
    if (!edge) return undefined;
    path.push(edge);
    if (edge.child) {
      node = edge.child;
      continue;
    }
    const state = await world.take(node.state, edge.action);
    if (!state) {
      edges.splice(edges.indexOf(edge), 1);
      return undefined;
    }
    edge.child = { state, visits: 0 };
    break;
  }
  return path;
}

async function expand<S, A>(world: World<S, A>, state: S, branches: number): Promise<A[]> {
  const actions: A[] = [];
  for (let branch = 0; branch < branches; branch++) {
    const action = await world.propose(state, actions);
    if (action !== undefined) actions.push(action);
  }
  return actions;
}

export async function bestOfN<S, A>(world: World<S, A>, state: S, { simulations }: Budget): Promise<void> {
  for (let simulation = 0; simulation < simulations; simulation++) await world.simulate(state);
}

/** Each candidate is scored by one rollout, and the best of a depth are expanded in turn. */
export async function beam<S, A>(world: World<S, A>, state: S, { simulations, branches }: Budget): Promise<void> {
  for (let [kept, left] = [[state], simulations]; kept.length > 0 && left > 0; ) {
    const scored: { state: S; value: number }[] = [];
    for (const parent of kept) {
      for (const action of await expand(world, parent, Math.min(branches, left))) {
        left--;
        const child = await world.take(parent, action);
        const value = child && (await world.simulate(child));
        if (child && value !== undefined && !world.hasEnded(child)) scored.push({ state: child, value });
      }
    }
    kept = scored
      .sort((a, b) => b.value - a.value)
      .slice(0, beamWidth)
      .map((each) => each.state);
  }
}

export const searches = { mcts, "best-of-n": bestOfN, beam };
