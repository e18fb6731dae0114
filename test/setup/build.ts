export { buildService as setup } from "../../scripts/build-service.ts";
