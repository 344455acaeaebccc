/** The page's frame: the token, the choice of model, and the two views. */
import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { call, Failure, keepToken, messageOf } from "./api.ts";
import { AskView } from "./ask.tsx";
import { ReviewView } from "./review.tsx";

function App() {
  const [view, setView] = useState("Review");
  const [models, setModels] = useState<string[]>();
  const [model, setModel] = useState("default");
  const [password, setPassword] = useState("");
  const [failure, setFailure] = useState<unknown>();
  const listModels = () =>
    void call<{ data: { id: string }[] }>("models").then(({ data }) => setModels(data.map(({ id }) => id)), setFailure);
  useEffect(listModels, []);

  if (!models && failure instanceof Failure && failure.status === 401) return <TokenForm onGiven={listModels} />;
  if (!models) return <p role="alert">{failure ? messageOf(failure) : ""}</p>;
  return (
    <>
      <header>
        <h1>dochop</h1>
        <nav>
          {["Review", "Ask"].map((name) => (
            <button key={name} type="button" aria-pressed={name === view} onClick={() => setView(name)}>
              {name}
            </button>
          ))}
        </nav>
        <label class="setting">
          PDF password
          <input type="password" autocomplete="off" onChange={(event) => setPassword(event.currentTarget.value)} />
        </label>
        <label class="setting">
          Model
          <select value={model} onFocus={listModels} onChange={(event) => setModel(event.currentTarget.value)}>
            {models.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </label>
      </header>
      <ReviewView isShown={view === "Review"} model={model} password={password} />
      <AskView isShown={view === "Ask"} model={model} password={password} />
    </>
  );
}

function TokenForm({ onGiven }: { onGiven(): void }) {
  const [token, setToken] = useState("");
  const submit = (event: Event) => {
    event.preventDefault();
    keepToken(token.trim());
    setToken("");
    onGiven();
  };
  return (
    <form class="token" onSubmit={submit}>
      <label class="setting">
        This server's token
        <input type="password" value={token} onInput={(event) => setToken(event.currentTarget.value)} />
      </label>
      <button type="submit">Enter</button>
    </form>
  );
}

// A file that misses its target would replace the page, and lose the work in hand.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
render(<App />, document.body);
