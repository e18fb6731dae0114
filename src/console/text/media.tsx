import { FileDown, Image } from "lucide";
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { readDataUrl } from "../../protocol/data-url.ts";
import { download } from "../ui/download.ts";
import { Icon } from "../ui/icon.tsx";
import { attempt } from "../ui/toasts.tsx";

const PROTOCOLS = ["http:", "https:", "mailto:"];

/** A link from a transcript. Any other kind of address stays text. */
export function Link({ href, children }: { href: string; children: ComponentChildren }): VNode {
  const url = URL.parse(href);
  if (!url || !PROTOCOLS.includes(url.protocol))
    return <span title={href.slice(0, 300)}>{children}</span>;
  return (
    <a href={url.href} title={url.href} target="_blank" rel="noopener noreferrer nofollow">
      {children}
    </a>
  );
}

/** An image that the transcript holds is shown. One held elsewhere is a link, and is not fetched. */
export function Picture({ uri, name }: { uri: string; name: string }): VNode {
  const [isLarge, setLarge] = useState(false);
  if (!/^data:image\//i.test(uri)) {
    return (
      <span class="chip">
        <Icon of={Image} /> <Link href={uri}>{name || uri}</Link>
      </span>
    );
  }
  return (
    <button
      type="button"
      class="picture"
      aria-pressed={isLarge}
      title="Enlarge"
      onClick={() => setLarge(!isLarge)}
    >
      <img src={uri} alt={name || "Attached"} />
    </button>
  );
}

export function Attachment({
  uri,
  mime,
  name,
}: {
  uri: string;
  mime: string;
  name?: string | undefined;
}): VNode {
  if (mime.startsWith("image/")) return <Picture uri={uri} name={name ?? ""} />;
  const inline = readDataUrl(uri);
  const save = (base64: string): void =>
    download(
      name ?? "file",
      Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)),
    );
  return inline ? (
    <button type="button" class="chip" onClick={() => attempt(() => save(inline.base64))}>
      <Icon of={FileDown} /> {name ?? mime}
    </button>
  ) : (
    <span class="chip">
      <Link href={uri}>{name ?? uri}</Link>
    </span>
  );
}
