// The search reads a leading dash as "without", so --min-ratio would find nothing.
// Send its worker "+min* +ratio*" instead, which asks for both words.
const post = Worker.prototype.postMessage;
Worker.prototype.postMessage = function (message, ...rest) {
  if (typeof message?.data === "string") {
    const data = message.data.replace(/--[\w-]+/g, (option) => option.replace(/-+(\w*)/g, (_, word) => word && ` +${word}*`));
    message = { ...message, data };
  }
  return post.call(this, message, ...rest);
};
